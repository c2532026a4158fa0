# yaml-language-server: $schema=../../../agent.schema.json
# A LangGraph graph that keeps its own checkpoints. A refund waits for approval.
#   harness-engine dev --agents examples/programs/langgraph
#   harness-engine chat langgraph 'call refund {"order": "A-17", "amount": 40}'
id: langgraph
name: Refunds on LangGraph
description: 'Try: call refund {"order": "A-17", "amount": 40}'
program:
  folder: .
  setup: pip install -r requirements.txt
  command: python agent.py
interrupt_on:
  program: { refund: true }
workspace:
  network: [pypi.org, files.pythonhosted.org]
