"""Search records and harvested pages. The index holds nothing of its own."""
