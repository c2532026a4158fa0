"""What the Python programs share. Each is the same refund desk, which ../desk.ts describes."""

import json
import os
import sys
from datetime import UTC, datetime

import httpx
from pydantic import BaseModel

MESSAGE: str = json.load(sys.stdin)["message"]
MCP_URL = os.environ["HARNESS_ENGINE_MCP_URL"]

SCREEN = "Screen the message for abuse."
CHECKS = {"order": "Check the order.", "policy": "Check the policy."}
ROUTE = "Route the customer to the right desk."
DECLINED = "I cannot help with that."


class Verdict(BaseModel):
    is_abuse: bool


def refund_prompt(findings: list[str]) -> str:
    return f"Refund what is due. {' '.join(sorted(findings))} It is {datetime.now(UTC)}."


def refund(order: str, amount: int) -> str:
    """Refund an order.

    Args:
        order: The order's number.
        amount: In euros.
    """
    body = {"order": order, "amount": amount}
    return httpx.post(f"{os.environ['SHOP_URL']}/refunds", json=body).text
