"""Commands to a running pipeline: models, resend and tail."""
