"""The faces of ion: the Textual app and the headless commands. Nothing here is public Python API."""
