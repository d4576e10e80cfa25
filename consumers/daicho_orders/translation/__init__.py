"""The words that only orders have."""

from daicho.translation.vocabulary import SERVICE_TROUBLES, Vocabulary

_TERMS = {
    "state": {
        "stock_reserved": "stock reserved",
        "awaiting_payment": "awaiting payment",
        "billed": "billed",
        "shipping_instructed": "shipping instructed",
    },
    "task": {
        "payment": "payment",
        "shipment": "reported shipment",
        "gateway": "payment gateway",
    },
    "cancel reason": {
        "out_of_stock": "out of stock",
        "card_declined": "card declined",
        "payment_needs_customer": "payment needs the customer",
        "authorisation_lapsed": "authorisation lapsed",
        "not_paid": "not paid in time",
    },
    "action": {
        "count": "stock count",
        "paid": "record a payment",
        "refund": "refund",
        "withdraw": "withdraw",
        "remove rules": "removal of the shop's rules",
    },
    "fact": {
        "payment": "payment",
        "shipment": "shipment",
        "refund": "refund",
        "gateway": "gateway",
        "by hand": "settlement by hand",
        "match": "match of a refund",
    },
    "waiting for": {
        "payment": "payment",
        "refund": "the refund to complete",
        "answer": "the gateway to say whether it made the refund",
        "explanation": "a refund at the gateway to be explained",
        "mail quota": "the mail relay's quota",
    },
}


_ALL_TERMS = {context: {**names, **_TERMS.get(context, {})} for context, names in Vocabulary.terms.items()}


class OrderVocabulary(Vocabulary):
    terms = _ALL_TERMS
    packages = (*Vocabulary.packages, __name__)
    composed_causes = (
        *Vocabulary.composed_causes,
        *(service + trouble for service in ("stock service", "Stripe") for trouble in SERVICE_TROUBLES),
        *(
            f"mail relay {answer} the {stage}"
            for answer in ("refused", "deferred")
            for stage in ("connection", "credentials", "sender", "recipient", "letter")
        ),
    )
