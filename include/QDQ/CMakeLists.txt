# Folders with TableGen sources.
