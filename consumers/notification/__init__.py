"""Mail to the customer."""
