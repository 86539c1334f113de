"""TLS and OAuth, for both Kafka clients. No message here may hold a secret."""

import ssl
import time

from driftline.errors import DriftlineError
from driftline.settings.kafka import KafkaSettings


def check_security(kafka: KafkaSettings) -> None:
    """Refuse settings that are incomplete, or that the protocol would silently leave unused."""
    protocol = kafka.security_protocol
    if protocol.startswith("SASL"):
        needed = ["sasl_username", "sasl_password"]
        needed += ["oauth_token_url"] if kafka.sasl_mechanism == "OAUTHBEARER" else []
        if missing := [name for name in needed if not getattr(kafka, name)]:
            raise DriftlineError(f"{kafka.sasl_mechanism} needs the setting {missing[0]}.")
    elif kafka.sasl_username or kafka.sasl_password:
        raise DriftlineError("To log in to Kafka, set security_protocol to SASL_SSL.")
    if protocol.endswith("SSL"):
        tls_context(kafka)
    elif kafka.ssl_ca_file or kafka.ssl_cert_file:
        raise DriftlineError("To use TLS, set security_protocol to SSL or SASL_SSL.")


def tls_context(kafka: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=kafka.ssl_ca_file)
        if kafka.ssl_cert_file:
            password = kafka.ssl_key_password or ""  # Given none, OpenSSL would prompt for it.
            context.load_cert_chain(kafka.ssl_cert_file, kafka.ssl_key_file, password)
    except OSError as error:
        raise DriftlineError(
            f"Cannot load ssl_ca_file, ssl_cert_file or ssl_key_file: {error}."
        ) from None
    return context


def fetch_token(kafka: KafkaSettings) -> tuple[str, float]:
    """An access token by OAuth's client credentials grant, and the time at which it expires."""
    import requests  # Slow to import, and most clients never need it.

    try:
        response = requests.post(
            kafka.oauth_token_url or "",
            {"grant_type": "client_credentials", "scope": kafka.oauth_scope},
            auth=(kafka.sasl_username or "", kafka.sasl_password or ""),
            timeout=kafka.connect_seconds,
        )
        if response.ok:
            grant = response.json()
            return grant["access_token"], time.time() + float(grant.get("expires_in", 300))
        problem = f"HTTP {response.status_code}"
        if response.status_code in (400, 401, 403):
            raise DriftlineError(f"oauth_token_url refused the client's credentials: {problem}.")
    except (requests.RequestException, KeyError, TypeError, ValueError) as error:
        problem = type(error).__name__
    raise ConnectionError(f"Cannot get a token from oauth_token_url: {problem}.")
