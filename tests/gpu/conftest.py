from tilewright import cuda

collect_ignore = [] if cuda.find_card() else ["test_on_device.py"]
