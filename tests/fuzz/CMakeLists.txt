# Each *_fuzz.c is a libFuzzer program that may use the engine's internals. run.sh builds and runs them.
if(NOT LUAPOOL_SANITIZE MATCHES "fuzzer-no-link")
    return()
endif()

add_custom_target(fuzzers)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzz.c)
foreach(file ${fuzzers})
    get_filename_component(name ${file} NAME_WE)
    add_executable(${name} ${file})
    target_link_libraries(${name} PRIVATE luapool_engine PkgConfig::LUAPOOL_LUA)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
endforeach()
