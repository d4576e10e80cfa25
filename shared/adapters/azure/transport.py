"""HTTP for the Azure SDKs, with timeouts. Their own default is five minutes."""

import requests
from azure.core.pipeline.transport import RequestsTransport

CONNECT_SECONDS = 5
READ_SECONDS = 10
_CONNECTIONS = 64


def transport() -> RequestsTransport:
    # The default pool keeps ten connections, so any more threads would each pay for a TLS handshake.
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=_CONNECTIONS))
    return RequestsTransport(session=session, connection_timeout=CONNECT_SECONDS, read_timeout=READ_SECONDS)
