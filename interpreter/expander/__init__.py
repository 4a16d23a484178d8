"""From forms to the core tree: namespaces, special forms and macros."""
