# Copies the annotated source below SOURCE to TARGET, as definitions for lua-language-server.
#
# Each copy states its module's full name. Otherwise any end of a path would match, so that
# `require "pool"` would mean pool/pool.lua, and a user's `require "options"` one of ours.
file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/pool/*.lua ${SOURCE}/types/*.lua)
file(REMOVE_RECURSE ${TARGET})
foreach(file ${files})
    file(READ ${SOURCE}/${file} text)
    string(REGEX REPLACE "(/init)?\\.lua$" "" name ${file})
    string(REPLACE / . name ${name})
    if(NOT text MATCHES "^---@meta")
        string(PREPEND text "---@meta ${name}\n")
    endif()
    file(WRITE ${TARGET}/${file} "${text}")
endforeach()
