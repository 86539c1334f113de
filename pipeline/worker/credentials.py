"""The security settings, as Faust takes them."""

import asyncio

from aiokafka.abc import AbstractTokenProvider
from faust import auth

from driftline.kafka.security import fetch_token, tls_context
from driftline.settings.kafka import KafkaSettings


def credentials(kafka: KafkaSettings) -> auth.Credentials | None:
    context = tls_context(kafka) if kafka.security_protocol.endswith("SSL") else None
    if not kafka.security_protocol.startswith("SASL"):
        return auth.SSLCredentials(context) if context else None
    if kafka.sasl_mechanism == "OAUTHBEARER":
        return auth.OAuthCredentials(oauth_cb=_Tokens(kafka), ssl_context=context)
    return auth.SASLCredentials(
        username=kafka.sasl_username,
        password=kafka.sasl_password,
        mechanism=kafka.sasl_mechanism,
        ssl_context=context,
    )


class _Tokens(AbstractTokenProvider):
    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka

    async def token(self) -> str:
        token, _ = await asyncio.to_thread(fetch_token, self._kafka)
        return token
