"""The two numbers in runs.db's header that mark it as ours.

They stand apart from the migrations, so that opening a current database need not import sqlite-utils, which is slow.
"""

APPLICATION_ID = 0x46524D47
VERSION = 8
