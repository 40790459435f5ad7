"""The bundled plugins. They use only the hooks and protocols that any plugin has."""
