/* No interrupt has a handler: they stay masked, and only wake the processor. */
