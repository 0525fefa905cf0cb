luapool_add_extension(journal sqlite3 libsqlite3-dev "the option resume")
