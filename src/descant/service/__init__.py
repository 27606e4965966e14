"""An online blend over HTTP. It needs the `serve` extra."""
