# A user's project. It takes luapool from the git URL REPOSITORY, or else from an installation.
cmake_minimum_required(VERSION 3.18)
project(host C)
enable_testing()

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(luapool GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
    FetchContent_MakeAvailable(luapool)
else()
    find_package(luapool 1 REQUIRED)
endif()

add_executable(shared_host host.c)
target_link_libraries(shared_host PRIVATE luapool::luapool)

add_executable(static_host host.c)
target_link_libraries(static_host PRIVATE luapool::static)
target_compile_definitions(static_host PRIVATE MODULE_PATH="${LUAPOOL_MODULE_PATH}")
