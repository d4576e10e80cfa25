import pytest


@pytest.fixture
def account(stripe_server):
    return stripe_server.account


@pytest.fixture
def make_stripe_shop(make_shop, stripe_server, monkeypatch):
    """Makes shops on one Stripe account, which keeps the last one's time. Commands use that account too."""
    for name, value in stripe_server.environment.items():
        monkeypatch.setenv(name, value)

    def make(**settings):
        stripe = {"stripe_key": stripe_server.api_key, "stripe_url": stripe_server.url}
        shop = make_shop(**stripe | {"stripe_webhook_secret": stripe_server.webhook_secret} | settings)
        stripe_server.account.clock = shop.clock
        return shop

    return make


@pytest.fixture
def stripe_shop(make_stripe_shop):
    return make_stripe_shop()
