// Lua on calls, tables, strings and floats.
#include "lauxlib.h"
#include "lualib.h"

static const char script[] =
    "local function ackermann(m, n)\n"
    "  if m == 0 then return n + 1 elseif n == 0 then return ackermann(m - 1, 1) end\n"
    "  return ackermann(m - 1, ackermann(m, n - 1))\n"
    "end\n"
    "print(ackermann(3, 9))\n"
    "local composite, primes = {}, {}\n"
    "for n = 2, 1500000 do\n"
    "  if not composite[n] then primes[#primes + 1] = n for m = n * n, 1500000, n do composite[m] = true end end\n"
    "end\n"
    "table.sort(primes, function(a, b) return a * 7919 % 1000003 < b * 7919 % 1000003 end)\n"
    "local text, counts = table.concat(primes, ' '), {}\n"
    "for last in text:gmatch('(%d) ') do counts[last] = (counts[last] or 0) + 1 end\n"
    "print(#primes, #text, counts['1'], counts['7'])\n"
    "local area = 0\n"
    "for step = 1, 3000000 do area = area + math.sqrt(1 - (step / 3000000) ^ 2) end\n"
    "print(string.format('%.6f', area / 750000))\n";

int main(void) {
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  return luaL_dostring(lua, script);
}
