luapool_add_extension(json yajl libyajl-dev)
