/* The command line. */
#include "cli.h"

#include <string.h>

static const char usage[] = "usage: luapool [options] script.lua [args]\n"
                            "       luapool [options] -e code\n"
                            "       luapool [options] - [args]       read the script from stdin\n";

static const char options[] =
    "\n"
    "options:\n"
    "  -e code              run this code, before the script if there is one\n"
    "  --simulate           use a virtual clock: sleeps and timeouts take no time\n"
    "  --progress           show how far each outermost call or pool is, on stderr\n"
    "  --timeline           at exit, show when each worker ran what, on stderr\n"
    "  --timeline=FILE.svg  draw that as a picture\n"
    "  --trace FILE         write Chrome trace events, which Perfetto opens\n"
    "  --help               show this text\n"
    "  --version            show the version\n"
    "\n"
    "SIGUSR1 prints who waits where, and the script goes on.\n"
    "exit status: 0 success, 1 failure, 2 wrong usage, 128 + n after signal n\n";

static int refuse(const char *problem, const char *word) {
    (void)fprintf(stderr, "luapool: %s%s\n%sTry luapool --help.\n", problem, word, usage);
    return LP_EXIT_USAGE;
}

static bool ends_with(const char *text, const char *end) {
    return text && strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

/* What follows `prefix` in `option`, or NULL. */
static const char *value_after(const char *option, const char *prefix) {
    return strncmp(option, prefix, strlen(prefix)) == 0 ? option + strlen(prefix) : NULL;
}

/* These files are about to be emptied, so a slip must not name the script. */
static int check_files(const lp_arguments *arguments) {
    const char *picture = arguments->picture, *trace = arguments->trace;
    if (picture && !ends_with(picture, ".svg"))
        return refuse("the file of --timeline must end in .svg, got ", *picture ? picture : "none");
    if (arguments->timeline && ends_with(arguments->argv[arguments->script], ".svg"))
        return refuse("to draw a picture, write --timeline=", arguments->argv[arguments->script]);
    if (trace && (!*trace || *trace == '-' || ends_with(trace, ".lua")))
        return refuse("--trace needs a file to write, such as trace.json, got ", *trace ? trace : "none");
    if (trace && picture && strcmp(trace, picture) == 0)
        return refuse("--timeline and --trace cannot both write ", trace);
    return -1;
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
        } else if (strcmp(option, "--timeline") == 0) {
            arguments->timeline = true;
        } else if (value_after(option, "--timeline=")) {
            arguments->picture = value_after(option, "--timeline=");
        } else if (strcmp(option, "--trace") == 0) {
            arguments->trace = at + 1 < argc ? argv[++at] : "";
        } else if (value_after(option, "--trace=")) {
            arguments->trace = value_after(option, "--trace=");
        } else if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0) {
            (void)printf("%s%s", usage, options);
            return 0;
        } else if (strcmp(option, "--version") == 0 || strcmp(option, "-v") == 0) {
            (void)printf("luapool %s (%s, libuv %s)\n", LUAPOOL_VERSION, LUA_RELEASE, uv_version_string());
            return 0;
        } else {
            return refuse("unknown option ", option);
        }
    }
    arguments->options_end = at;
    arguments->script = at < argc && strcmp(argv[at], "--") == 0 ? at + 1 : at;
    int status = check_files(arguments);
    return status < 0 && arguments->script == argc && !has_code ? refuse("no script was given", "") : status;
}
