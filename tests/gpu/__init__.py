"""GPU programs that are verified in emulation, and run on a device where there is one."""
