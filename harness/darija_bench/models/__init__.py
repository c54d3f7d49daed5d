"""Model back ends. Each turns texts into answers; see `protocol`."""
