#!/bin/sh
# A refund desk with no SDK. It reads {"messages": [...]} on standard input, and prints its answer.
set -eu

tools='[{"type": "function", "function": {
  "name": "refund",
  "description": "Refund an amount, in euros, of an order.",
  "parameters": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}}}
}}]'

chat=$(mktemp)
jq -c '{role: "system", content: "You handle refunds. Be brief."}, .messages[]' >"$chat"

while :; do
  answer=$(
    jq -s --argjson tools "$tools" '{model: "gpt-5.4", messages: ., tools: $tools}' "$chat" |
      curl -sS --fail --oauth2-bearer "$OPENAI_API_KEY" --json @- "$OPENAI_BASE_URL/chat/completions"
  )
  reply=$(printf %s "$answer" | jq -c '.choices[0].message')
  printf '%s\n' "$reply" >>"$chat"

  calls=$(printf %s "$reply" | jq -c '.tool_calls[]? | (.function.arguments | fromjson) + {id}')
  [ "$calls" ] || break
  printf %s "$calls" | jq -r '"\(.order) \(.amount)"' >>ledger.txt
  printf %s "$calls" | jq -c '{role: "tool", tool_call_id: .id, content: "Refunded \(.amount) euros of \(.order)."}' >>"$chat"
done

printf %s "$reply" | jq -r .content
