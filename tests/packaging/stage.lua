-- One build for several tests. It leaves a prefix that was moved and a .deb, and no source or build folder.
local fs = require "pool.fs"
local outside = require "outside"

local stage = outside.run({ "mktemp", "-d" }):match "[^\n]+"
outside.run { "ln", "-sfn", stage, outside.stage_link }

local source, build = outside.copy_source(stage .. "/source"), stage .. "/build"
outside.build(source, build, "-DCMAKE_BUILD_TYPE=None", "-DLUAPOOL_TESTS=OFF")
outside.run { "cmake", "--install", build, "--prefix", stage .. "/first" }
-- A failure to pack concerns the test of the .deb alone.
print(pcall(outside.run, { "cpack", "-B", stage .. "/deb" }, { cwd = build }))

fs.rename(stage .. "/first", stage .. "/moved")
outside.run { "rm", "-rf", source, build, stage .. "/deb/_CPack_Packages" }
