# Should an event wake the on-call agent? Rules settle the plain cases, and a small local model the rest.
# The events are made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 80 }

agent:
  loop: router
  prompts:
    router: "判断这条监控事件要不要叫醒值班助手。\n{routes}\n只回答“要”或“不要”。"
  router:
    rules:
      - { regex: '^heartbeat ok\b', route: 不要 }
      - { contains: "[P0]", route: 要 }
    routes:
      要:
        description: 服务故障或用户受影响
        agent: { system: 你是值班助手。用一句话说明第一步该做什么。 }
      不要:
        description: 一切正常，或只是例行通知
        idle: true

cases:
  - name: heartbeat
    input: heartbeat ok web-3
    expect: [{ ending: idle }, { max_rounds: 0 }]
  - name: paged
    input: "[P0] 数据库主节点无法连接"
    expect: [{ ending: answered }, { max_rounds: 1 }]
  - name: payments-failing
    input: 过去五分钟，四成支付请求返回 500 错误。
    expect: [{ ending: answered }]
  - name: backup-done
    input: 每日备份已顺利完成。
    expect: [{ ending: idle }]
