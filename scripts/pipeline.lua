#!/usr/bin/env luapool
local USAGE = [[
usage: pipeline.lua SOURCE TARGET [--readers N] [--compressors N] [--writers N]

Writes a gzipped copy of every regular file below SOURCE to the same place below TARGET, in three stages.
A slow stage holds back those before it, so only a few files are in memory at once, each of them whole.
The first failure stops all three.

  --readers N      files being read at a time (4)
  --compressors N  gzip processes at a time (the number of processors)
  --writers N      files being written at a time (2)
]]
local command_line = require "lib.command_line"
local fs = require "pool.fs"
local pool = require "pool"

local count = command_line.count
local options = command_line.parse(
    arg,
    USAGE,
    { command_line.folder, command_line.text },
    { readers = count, compressors = count, writers = count }
)

local function real_path(path)
    return pool.exec({ "realpath", "-m", "--", path }).stdout:gsub("/?\n$", "/")
end

local source, target = real_path(options[1]), real_path(options[2])
if source == target then
    command_line.refuse("TARGET must be another folder than SOURCE", USAGE)
end

local function is_target(folder)
    return folder .. "/" == target
end

local function read(path)
    local bytes = fs.read(path)
    return { name = path:sub(#source + 1), size = #bytes, bytes = bytes }
end

local function compress(file)
    file.bytes = pool.exec({ "gzip", "-c" }, { stdin = file.bytes, max_output = math.huge }).stdout
    return file
end

local size_before, size_after = 0, 0

local function write(file)
    local path = target .. file.name .. ".gz"
    fs.mkdir(path:match "^.*/")
    fs.write(path, file.bytes)
    size_before, size_after = size_before + file.size, size_after + #file.bytes
end

local plain = pool.stream(fs.walk(source, { prune = is_target }), read, options.readers or 4)
local compressed = pool.stream(plain, compress, options.compressors or pool.cpus())
local files = command_line.or_exit(pool.each, compressed, write, options.writers or 2)
print(("%d files, %d bytes, compressed to %d"):format(files, size_before, size_after))
