luapool_add_extension(redis hiredis libhiredis-dev)
