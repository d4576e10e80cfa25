"""The payment gateways that Daicho can use."""

from shared.adapters import stripe

GATEWAYS = (stripe.GATEWAY,)
"""The last one whose key is set takes new orders. An order stays with the gateway that it began at."""
