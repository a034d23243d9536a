"""Every workaround for the XLA compiler. Tests compare each with its plain `jnp` equivalent."""
