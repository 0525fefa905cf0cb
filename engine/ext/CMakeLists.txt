# Makes the module pool.<name> from the C files of the current folder. Without the library that
# pkg-config knows as `library`, or with LUAPOOL_<NAME> off, the module only says what is missing.
# A fourth argument is what users know it as, if not as that module.
function(luapool_add_extension name library debian_package)
    string(TOUPPER LUAPOOL_${name} switch)
    set(known_as ${ARGN} pool.${name})
    list(GET known_as 0 feature)
    option(${switch} "Build ${feature}, which needs ${library}" ON)
    if(${switch})
        pkg_check_modules(${switch}_LIBRARY IMPORTED_TARGET ${library})
    endif()

    set(target luapool_${name})
    if(${switch} AND ${switch}_LIBRARY_FOUND)
        file(GLOB sources CONFIGURE_DEPENDS *.c)
        add_library(${target} MODULE ${sources})
        target_link_libraries(${target} PRIVATE PkgConfig::${switch}_LIBRARY PkgConfig::LUAPOOL_UV)
    else()
        message(STATUS "luapool: building without ${feature}, which needs ${debian_package}")
        add_library(${target} MODULE ${PROJECT_SOURCE_DIR}/engine/ext/missing.c)
        target_compile_definitions(${target} PRIVATE
            LP_OPEN=luaopen_pool_${name} LP_NAME="${feature}" LP_PACKAGE="${debian_package}" LP_SWITCH="${switch}")
    endif()
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/engine ${PROJECT_SOURCE_DIR}/engine/include)
    target_include_directories(${target} SYSTEM PRIVATE ${LUAPOOL_LUA_INCLUDE_DIRS})
    luapool_make_module(${target} pool/${name})
    add_dependencies(luapool_extensions ${target})
endfunction()

# Nothing links the extensions, so whatever may load them depends on this.
add_custom_target(luapool_extensions)
add_dependencies(luapool_command luapool_extensions)

file(GLOB extensions CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(extension ${extensions})
    get_filename_component(folder ${extension} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
