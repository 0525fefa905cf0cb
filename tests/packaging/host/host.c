/* Runs the script that it is given. Valid as C99 and as C++. */
#include <luapool.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    luapool_config config;
    memset(&config, 0, sizeof config);
    config.size = sizeof config;
#ifdef MODULE_PATH
    config.module_path = MODULE_PATH;
#endif
    luapool_engine *engine;
    if (argc != 2 || luapool_new(&config, &engine, NULL) != 0)
        return 2;
    int status = luapool_run_file(engine, argv[1], NULL);
    if (status != 0)
        (void)fprintf(stderr, "%s\n", luapool_message(engine));
    luapool_free(engine);
    return status != 0;
}
