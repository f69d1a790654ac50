"""What a store must do, and the write-once records that are kept in one."""
