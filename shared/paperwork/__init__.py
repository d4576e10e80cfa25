"""Invoices, shipping instructions and mail, rendered from an order. Nothing here stores or sends them."""
