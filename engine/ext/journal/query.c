/* Runs statements on a journal, and keeps their rows for the loop's thread. */
#include "journal.h"

#include <stdlib.h>

static int bind_cell(sqlite3_stmt *statement, int position, const lp_journal_cell *cell) {
    switch (cell->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, position, cell->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, position, cell->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text64(statement, position, cell->text, cell->size, SQLITE_STATIC, SQLITE_UTF8);
    default:
        return sqlite3_bind_null(statement, position);
    }
}

static bool keep_result(lp_journal_query *query, const sqlite3_value *value) {
    if (query->result_count == query->result_capacity) {
        size_t capacity = query->result_capacity * 2 + 16;
        sqlite3_value **grown = realloc(query->results, capacity * sizeof(sqlite3_value *));
        if (!grown)
            return false;
        query->results = grown;
        query->result_capacity = capacity;
    }
    sqlite3_value *copy = sqlite3_value_dup(value);
    if (copy)
        query->results[query->result_count++] = copy;
    return copy != NULL;
}

static int run_once(lp_journal_query *query, sqlite3_stmt *statement) {
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int column = 0; column < sqlite3_column_count(statement); column++) {
            if (!keep_result(query, sqlite3_column_value(statement, column)))
                return SQLITE_NOMEM;
        }
    }
    return status == SQLITE_DONE ? sqlite3_reset(statement) : status;
}

static int run_statement(lp_journal_query *query, sqlite3_stmt *statement) {
    size_t width = (size_t)sqlite3_bind_parameter_count(statement);
    if (width == 0)
        return run_once(query, statement);
    int status = SQLITE_OK;
    for (size_t at = 0; at < query->cell_count && status == SQLITE_OK; at++) {
        status = bind_cell(statement, (int)(at % width) + 1, &query->cells[at]);
        if (status == SQLITE_OK && (at + 1) % width == 0)
            status = run_once(query, statement);
    }
    return status;
}

void lp_journal_query_run(lp_journal_query *query) {
    lp_journal *journal = query->journal;
    pthread_mutex_lock(&journal->mutex);
    sqlite3 *database = journal->database;
    for (const char *sql = query->sql; *sql && !query->problem.code;) {
        sqlite3_stmt *statement = NULL;
        int status = database ? sqlite3_prepare_v2(database, sql, -1, &statement, &sql) : SQLITE_MISUSE;
        if (statement)
            status = run_statement(query, statement);
        if (status != SQLITE_OK)
            lp_journal_explain(journal, status, &query->problem);
        sqlite3_finalize(statement);
    }
    if (database && !sqlite3_get_autocommit(database))
        sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&journal->mutex);
}

void lp_journal_query_release(lp_journal_query *query) {
    for (size_t at = 0; at < query->result_count; at++)
        sqlite3_value_free(query->results[at]);
    free(query->results);
    free(query->cells);
    *query = (lp_journal_query){0};
}
