// The Lua interpreter as one translation unit, without the libraries that reach the host, running `workload.lua`.

// Lua takes these from the clock and from addresses, which differ between runs.
#define luai_makeseed(state) 1u
#define l_randomizePivot() 1u

#define LUA_CORE
#define LUA_LIB
#define ltable_c
#define lvm_c

#include "lapi.c"
#include "lcode.c"
#include "lctype.c"
#include "ldebug.c"
#include "ldo.c"
#include "ldump.c"
#include "lfunc.c"
#include "lgc.c"
#include "llex.c"
#include "lmem.c"
#include "lobject.c"
#include "lopcodes.c"
#include "lparser.c"
#include "lstate.c"
#include "lstring.c"
#include "ltable.c"
#include "ltm.c"
#include "lundump.c"
#include "lvm.c"
#include "lzio.c"

#include "lauxlib.c"
#include "lbaselib.c"
#include "lcorolib.c"
#include "ldblib.c"
#include "lmathlib.c"
#include "lstrlib.c"
#include "ltablib.c"
#include "lutf8lib.c"

static const char workload[] = {
#embed "workload.lua"
};

int main(void) {
    static const luaL_Reg libraries[] = {
        {"_G", luaopen_base},       {"coroutine", luaopen_coroutine}, {"debug", luaopen_debug}, {"math", luaopen_math},
        {"string", luaopen_string}, {"table", luaopen_table},         {"utf8", luaopen_utf8},
    };
    lua_State *state = luaL_newstate();
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        luaL_requiref(state, libraries[i].name, libraries[i].func, 1);
        lua_pop(state, 1);
    }
    if (luaL_loadbuffer(state, workload, sizeof workload, "=workload") || lua_pcall(state, 0, 0, 0)) {
        printf("error: %s\n", lua_tostring(state, -1));
        abort();
    }
    lua_close(state);
    return 0;
}
