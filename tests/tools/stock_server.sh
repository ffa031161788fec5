#!/bin/sh
# A scripted MCP server on stdio.
echo $$ >>../started.log
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*)
    reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"stock","version":"1"}}'
    ;;
  *'"tools/list"'*)
    reply '"result":{"tools":[{"name":"count","description":"Count an item.","inputSchema":{"type":"object","required":["item"]},"annotations":{"readOnlyHint":true}},{"name":"order","inputSchema":{"type":"object"}},{"name":"crash","inputSchema":{"type":"object"}}]}'
    ;;
  *'"count"'*) reply '"result":{"content":[{"type":"text","text":"7 '"$UNIT"'"}]}' ;;
  *'"order"'*) reply '"error":{"code":-32000,"message":"the supplier is closed"}' ;;
  *'"crash"'*) exit 1 ;;
  esac
done
# It does not end with its input, so the harness has to end it.
exec sleep 600
