"""The settings for reaching Kafka."""

from dataclasses import dataclass, field
from typing import Any, Literal

from driftline.settings import setting


def secret(help: str) -> Any:
    """A setting that no repr shows, and that has no option, since others can read command lines."""
    return field(default=None, repr=False, metadata=setting(None, help).metadata)


@dataclass(frozen=True)
class KafkaSettings:
    name: str = setting(
        "driftline",
        "The pipeline's name: its topics' prefix and its consumer group.",
        flag=True,
        pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$",
    )
    bootstrap: str | None = setting(None, "Kafka's HOST:PORT, or several with commas.", flag=True)
    partitions: int | None = setting(
        None, "Partitions for new topics. Default: as many as NAME.rows has, or 1.", flag=True, ge=1
    )
    connect_seconds: float = setting(
        10.0, "How long a command tries to reach Kafka at first.", gt=0
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = setting(
        "PLAINTEXT", "How to connect to Kafka."
    )
    ssl_ca_file: str | None = setting(None, "The CAs to trust, as PEM. Default: the system's.")
    ssl_cert_file: str | None = setting(None, "The client's certificate, as PEM, for mutual TLS.")
    ssl_key_file: str | None = setting(None, "The certificate's private key, as PEM.")
    ssl_key_password: str | None = secret("The private key's password.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = setting(
        "PLAIN", "How to log in, with a SASL protocol."
    )
    sasl_username: str | None = setting(None, "The user, or OAUTHBEARER's client id.")
    sasl_password: str | None = secret("The user's password, or OAUTHBEARER's client secret.")
    oauth_token_url: str | None = secret("Where OAUTHBEARER gets its tokens.")
    oauth_scope: str | None = setting(None, "The scope that OAUTHBEARER asks for.")
    schema_registry: str | None = secret(  # A URL can hold a password.
        "A schema registry's URL. With one, values have Confluent's prefix."
    )
    schema_registry_username: str | None = setting(None, "The user for the registry.")
    schema_registry_password: str | None = secret("That user's password.")
    schema_registry_token: str | None = secret("A bearer token for the registry.")
    schema_registry_ca_file: str | None = setting(None, "The CAs to trust for the registry.")
    output_format: Literal["avro", "json"] = setting(
        "avro",
        "Of predictions, metrics and alarms. `json` is flat, and has Kafka Connect's schema.",
    )
    output_key: Literal["source", "stream"] = setting(
        "source", "A prediction's key: its event's in source_topic if it had one, or its stream."
    )
