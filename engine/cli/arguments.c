/* The command line. */
#include "cli.h"

#include <string.h>

static const char usage[] = "usage: luapool [options] script.lua [args]\n"
                            "       luapool [options] -e code\n"
                            "       luapool [options] - [args]       read the script from stdin\n";

static const char options[] = "\n"
                              "options:\n"
                              "  -e code      run this code, before the script if there is one\n"
                              "  --simulate   use a virtual clock: sleeps and timeouts take no time\n"
                              "  --progress   show how far each outermost call or pool is, on stderr\n"
                              "  --help       show this text\n"
                              "  --version    show the version\n"
                              "\n"
                              "exit status: 0 success, 1 failure, 2 wrong usage, 128 + n after signal n\n";

static int refuse(const char *problem, const char *word) {
    (void)fprintf(stderr, "luapool: %s%s\n%sTry luapool --help.\n", problem, word, usage);
    return LP_EXIT_USAGE;
}

int lp_arguments_parse(lp_arguments *arguments, int argc, char **argv) {
    *arguments = (lp_arguments){.argc = argc, .argv = argv};
    bool has_code = false;
    int at = 1;
    for (; at < argc && argv[at][0] == '-' && argv[at][1] && strcmp(argv[at], "--") != 0; at++) {
        const char *option = argv[at];
        if (strcmp(option, "-e") == 0) {
            if (++at == argc)
                return refuse("code must follow ", option);
            has_code = true;
        } else if (strcmp(option, "--simulate") == 0) {
            arguments->simulate = true;
        } else if (strcmp(option, "--progress") == 0) {
            arguments->progress = true;
        } else if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0) {
            return printf("%s%s", usage, options) < 0;
        } else if (strcmp(option, "--version") == 0 || strcmp(option, "-v") == 0) {
            return printf("luapool %s (%s, libuv %s)\n", LUAPOOL_VERSION, LUA_RELEASE, uv_version_string()) <
                   0;
        } else {
            return refuse("unknown option ", option);
        }
    }
    arguments->options_end = at;
    arguments->script = at < argc && strcmp(argv[at], "--") == 0 ? at + 1 : at;
    return arguments->script == argc && !has_code ? refuse("no script was given", "") : -1;
}
