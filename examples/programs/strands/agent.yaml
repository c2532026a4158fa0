# yaml-language-server: $schema=../../../agent.schema.json
# A Strands agent in TypeScript, with a tool of its own and the engine's over MCP. A refund waits for approval.
#   harness-engine dev --agents examples/programs/strands
#   harness-engine chat strands 'call refund {"order": "A-17", "amount": 40}'
id: strands
name: Refunds on Strands
description: 'Try: call refund {"order": "A-17", "amount": 40}'
program:
  folder: .
  setup: npm install
  command: tsx agent.ts
builtin_tools:
  current_datetime: { enabled: true }
interrupt_on:
  program: { refund: true }
workspace:
  network: [registry.npmjs.org]
