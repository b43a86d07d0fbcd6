// SQLite with no operating system under it, running `workload.sql` on a database in memory.

#define SQLITE_OS_OTHER 1
#define SQLITE_THREADSAFE 0
#define SQLITE_TEMP_STORE 3
#define SQLITE_OMIT_LOAD_EXTENSION
#define SQLITE_OMIT_LOCALTIME
#define SQLITE_ENABLE_MATH_FUNCTIONS

#include "sqlite3.c"

static const char workload[] = {
#embed "workload.sql" suffix(, 0)
};

static int refuse_to_open(sqlite3_vfs *, const char *, sqlite3_file *, int, int *) { return SQLITE_CANTOPEN; }

static int fixed_randomness(sqlite3_vfs *, int size, char *bytes) {
    memset(bytes, 7, size);
    return size;
}

static int fixed_time(sqlite3_vfs *, double *julian_day) {
    *julian_day = 2451545.0;
    return SQLITE_OK;
}

int sqlite3_os_init(void) {
    static sqlite3_vfs vfs = {
        .iVersion = 1,
        .szOsFile = sizeof(sqlite3_file),
        .mxPathname = 64,
        .zName = "none",
        .xOpen = refuse_to_open,
        .xRandomness = fixed_randomness,
        .xCurrentTime = fixed_time,
    };
    return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

int main(void) {
    sqlite3 *database;
    if (sqlite3_open(":memory:", &database) != SQLITE_OK) abort();
    for (const char *rest = workload; *rest;) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest) != SQLITE_OK) {
            puts(sqlite3_errmsg(database));
            abort();
        }
        while (statement && sqlite3_step(statement) == SQLITE_ROW) {
            for (int column = 0; column < sqlite3_column_count(statement); column++) {
                const unsigned char *text = sqlite3_column_text(statement, column);
                printf("%s%s", column ? "|" : "", text ? (const char *)text : "NULL");
            }
            putchar('\n');
        }
        if (sqlite3_finalize(statement) != SQLITE_OK) printf("refused: %s\n", sqlite3_errmsg(database));
    }
    return sqlite3_close(database);
}
