"""One reader for each chain format. `locate.FORMATS` lists them."""
