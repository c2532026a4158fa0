# yaml-language-server: $schema=../../../agent.schema.json
# An OpenAI Agents app with a guardrail and a hand-off. A refund waits for approval.
#   harness-engine dev --agents examples/programs/openai-agents
#   harness-engine chat openai-agents 'call transfer_to_refunds, then call refund {"order": "A-17", "amount": 40}'
id: openai-agents
name: Refunds on OpenAI Agents
description: 'Try: call transfer_to_refunds, then call refund {"order": "A-17", "amount": 40}'
program:
  folder: .
  setup: pip install -r requirements.txt
  command: python agent.py
interrupt_on:
  program: { refund: true }
workspace:
  network: [pypi.org, files.pythonhosted.org]
