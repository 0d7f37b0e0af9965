/* A module with one command: TALLY.ADD key, which counts, and replicates as INCR.
 * It declares the few calls that it needs, so that it builds without the server's headers. */
typedef int Command(void *context, void **words, int count);

static void (*set_attributes)(void *, const char *, int, int);
static int (*create_command)(void *, const char *, Command *, const char *, int, int, int);
static void *(*call)(void *, const char *, const char *, ...);
static int (*reply_with)(void *, void *);
static void (*free_reply)(void *);
static int (*wrong_arity)(void *);
static int (*reply_with_error)(void *, const char *);

static int add(void *context, void **words, int count) {
    if (count != 2) return wrong_arity(context);
    void *reply = call(context, "INCR", "s!", words[1]);
    if (!reply) return reply_with_error(context, "ERR could not run INCR");
    reply_with(context, reply);
    free_reply(reply);
    return 0;
}

int RedisModule_OnLoad(void *context, void **words, int count) {
    (void)words, (void)count;
    /* The first field of a context is the function that finds all the others. */
    int (*find)(const char *, void *) = *(int (**)(const char *, void *))context;
    if (find("RedisModule_SetModuleAttribs", &set_attributes) ||
        find("RedisModule_CreateCommand", &create_command) || find("RedisModule_Call", &call) ||
        find("RedisModule_ReplyWithCallReply", &reply_with) ||
        find("RedisModule_FreeCallReply", &free_reply) ||
        find("RedisModule_WrongArity", &wrong_arity) ||
        find("RedisModule_ReplyWithError", &reply_with_error))
        return 1;
    set_attributes(context, "tally", 1, 1);
    return create_command(context, "tally.add", add, "write deny-oom", 1, 1, 1);
}
