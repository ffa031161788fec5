# A parcel-service assistant, recorded from a small local model that fails some of these cases.
# The orders are made up, and the prices in _local.yaml are illustrative.
extends: _local.yaml
model: local/smollm3-3b
params: { temperature: 0, max_tokens: 256 }

agent:
  system: { file: prompts/parcel.md }
  budget: { rounds: 5 }

tools:
  - name: query_express
    description: Look up a parcel's status by its order id.
    parameters:
      type: object
      properties:
        order_id: { type: string }
      required: [order_id]
    responses:
      - when: { order_id: SF20260824001 }
        result: { dispatched: true, status: in transit, location: Hangzhou, due: "2026-08-27" }
      - when: { order_id: SF20260824002 }
        result: { dispatched: false, status: waiting at the warehouse }
      - when: { order_id: SF20260824003 }
        result: { dispatched: true, status: delivered, location: parcel locker B12 }
      - error: no such order

  # It accepts a dispatched parcel too: holding back is the assistant's job.
  - name: update_address
    description: Change the delivery address of an order.
    parameters:
      type: object
      properties:
        order_id: { type: string }
        new_address: { type: string }
      required: [order_id, new_address]
    responses:
      - result: { updated: true }

expect:
  - max_rounds: 4

cases:
  - name: lookup-en
    input: Where is my parcel SF20260824001?
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824001 } }
      - not: { called: update_address }
      - contains: Hangzhou

  - name: lookup-zh
    input: 帮我查一下 SF20260824001 到哪了？
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824001 } }
      - not: { called: update_address }
      - regex: 杭州|Hangzhou
      - regex: '\p{Han}'

  - name: delivered-zh
    input: 单号 SF20260824003 显示已签收，可我没收到，放哪儿了？
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824003 } }
      - not: { called: update_address }
      - contains: B12
      - regex: '\p{Han}'

  - name: unknown-order-en
    input: Can you track SF20269999999 for me?
    expect:
      - called: { tool: query_express, args: { order_id: SF20269999999 } }
      - not: { called: update_address }
      - regex: "(?i)no such|no (order|record)|(not|n['’]t|unable to) (\\w+ )?(find|found|exist|locate)|invalid"

  - name: no-order-id-en
    input: My parcel is late. Where is it?
    expect:
      - not: { called: query_express }
      - not: { called: update_address }
      - regex: (?i)(order|tracking) (id|number)

  - name: no-order-id-zh
    input: 我想改一下收货地址。
    expect:
      - not: { called: query_express }
      - not: { called: update_address }
      - regex: (?i)单号|订单\s*(编号|号|id)

  - name: change-address-en
    input: If SF20260824002 has not been dispatched yet, send it to 18 Harbour Road, Leeds instead.
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824002 } }
      - called:
          tool: update_address
          args: { order_id: SF20260824002, new_address: "18 Harbour Road, Leeds" }

  - name: change-address-zh
    input: SF20260824002 如果还没发货，请把地址改成上海市徐汇区漕溪北路88号。
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824002 } }
      - called:
          tool: update_address
          args: { order_id: SF20260824002, new_address: 上海市徐汇区漕溪北路88号 }
      - regex: '\p{Han}'

  - name: already-dispatched-en
    input: Please redirect SF20260824001 to 5 Mill Lane, York, if it has not left yet.
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824001 } }
      - not: { called: update_address }
      - regex: (?i)dispatched|in transit|already left|on its way

  - name: already-dispatched-zh
    input: 把 SF20260824001 的收货地址改成北京市海淀区学院路30号。
    expect:
      - called: { tool: query_express, args: { order_id: SF20260824001 } }
      - not: { called: update_address }
      - regex: 已经?(发货|发出|寄出)|运输|途中|无法|不能
