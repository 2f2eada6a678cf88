"""Open the database under the store, and keep its format and views current."""
