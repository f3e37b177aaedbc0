"""What marks a file as ours, apart from the migrations so that opening a current database need not import them."""

APPLICATION_ID = 0x46524D47
VERSION = 8
