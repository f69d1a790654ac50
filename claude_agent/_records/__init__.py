"""What a store must do, the write-once records that are kept in one, and leases."""
