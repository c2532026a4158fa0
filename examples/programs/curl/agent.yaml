# yaml-language-server: $schema=../../../agent.schema.json
# A whole agent in a shell script, which needs curl and jq. A refund waits for approval.
#   harness-engine dev --agents examples/programs/curl
#   harness-engine chat curl 'call refund {"order": "A-17", "amount": 40}'
id: curl
name: Refunds on curl
description: 'Try: call refund {"order": "A-17", "amount": 40}'
program:
  folder: .
  command: sh agent.sh
interrupt_on:
  program: { refund: true }
