/* A journal's file: one SQLite connection, and the lock that keeps other runners out.
 *
 * Nothing here touches Lua, and each function holds the file's mutex, so any thread may call it.
 * What the tables mean is the business of lua/pool/resume/journal.lua. */
#ifndef LP_JOURNAL_H
#define LP_JOURNAL_H

#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    pthread_mutex_t mutex;
    sqlite3 *database;
    int lock; /* -1 unless it is held */
    bool closed;
    char path[PATH_MAX], lock_path[PATH_MAX + sizeof "-lock"];
} lp_journal;

typedef struct {
    int code; /* an errno; 0 while all is well */
    char text[200];
} lp_journal_problem;

/* A statement's parameter, whose text is borrowed, or a column of its result. */
typedef struct {
    int type; /* SQLITE_INTEGER, _FLOAT, _TEXT or _NULL */
    size_t size;
    union {
        sqlite3_int64 integer;
        double number;
        const char *text;
    };
} lp_journal_cell;

/* Statements to run. One that has parameters is repeated until it has used up the cells. */
typedef struct {
    lp_journal *journal;
    const char *sql;
    lp_journal_cell *cells;
    size_t cell_count;
    char *results; /* every column of every row: a cell, then the `size` bytes of its text */
    size_t result_count, results_size, results_capacity;
    lp_journal_problem problem;
} lp_journal_query;

/* Finds the file's absolute name, with links resolved. False if there is none. Opens nothing. */
bool lp_journal_init(lp_journal *journal, const char *path);
/* Takes the lock and connects, unless that has been done. */
void lp_journal_open(lp_journal *journal, lp_journal_problem *problem);
/* For good; it may be repeated. */
void lp_journal_close(lp_journal *journal);
/* Describes the failure that SQLite has just reported. The caller holds the mutex. */
void lp_journal_explain(const lp_journal *journal, int status, lp_journal_problem *problem);

/* A failure rolls back the transaction that it interrupts. */
void lp_journal_query_run(lp_journal_query *query);
/* Frees the cells and the results. */
void lp_journal_query_release(lp_journal_query *query);

#endif
