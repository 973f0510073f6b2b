/* A server starts this same program as the one client of a job. */
#include <pmix.h>
#include <pmix_server.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(pmix_status_t status, const char *what) {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
    printf("%s: %s\n", what, PMIx_Error_string(status));
    exit(1);
}

static int client(void) {
    pmix_proc_t me, job;
    pmix_value_t *size;

    require(PMIx_Init(&me, NULL, 0), "connecting");
    job = me;
    job.rank = PMIX_RANK_WILDCARD;
    require(PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &size), "asking");
    printf("rank %u of %u\n", me.rank, size->data.uint32);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}

int main(int argc, char **argv) {
    static pmix_server_module_t no_callbacks;
    static pmix_info_t job[3];
    pmix_proc_t member = {"job", 0};
    char **variables = calloc(1, sizeof *variables), *arguments[] = {argv[0], "client", NULL};
    char host[256] = "", *nodes, *ranks;
    uint32_t one = 1;
    int status;

    if (argc > 1) return client();
    require(PMIx_server_init(&no_callbacks, NULL, 0), "starting");
    gethostname(host, sizeof host - 1);
    require(PMIx_generate_regex(host, &nodes), "mapping the nodes");
    require(PMIx_generate_ppn("0", &ranks), "mapping the ranks");
    PMIx_Info_load(&job[0], PMIX_JOB_SIZE, &one, PMIX_UINT32);
    PMIx_Info_load(&job[1], PMIX_NODE_MAP, nodes, PMIX_REGEX);
    PMIx_Info_load(&job[2], PMIX_PROC_MAP, ranks, PMIX_REGEX);
    require(PMIx_server_register_nspace(member.nspace, 1, job, 3, NULL, NULL), "adding the job");
    require(PMIx_server_register_client(&member, getuid(), getgid(), NULL, NULL, NULL), "adding");
    require(PMIx_server_setup_fork(&member, &variables), "preparing");
    if (fork() == 0) _exit(execve(argv[0], arguments, variables));
    wait(&status);
    PMIx_server_finalize();
    return status != 0;
}
