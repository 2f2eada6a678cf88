"""Define plain data and pure decisions: nothing here touches the network or the store."""
