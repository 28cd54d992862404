//! The functions of POSIX and Linux that cannot work in a sandbox, and how each fails.
//!
//! No library of the toolchain defines them. So a configure check does not find them, and the
//! library takes its other way if it has one. `imports` gives a body to those that are still called.

/// Something that C wants from an operating system, and that a sandbox does not have.
pub struct Need {
    pub what: &'static str,
    pub advice: &'static str,
    /// Names, between spaces, with how those functions fail.
    functions: &'static [(&'static str, Failure)],
}

#[derive(Clone, Copy)]
pub enum Failure {
    /// It sets `errno`, and returns -1.
    MinusOne(Errno),
    /// It sets `errno`, and returns null.
    Null(Errno),
    /// It returns this number.
    Code(i32),
    /// The C library defines it, and it fails there.
    InLibc,
    /// Its callers cannot go on, so they are not bound. A name that ends in `*` is a prefix.
    Fatal,
}

/// WASI's numbers.
#[derive(Clone, Copy)]
pub enum Errno {
    Access = 2,
    NoChild = 12,
    Invalid = 28,
    TooManyFiles = 33,
    NoEntry = 44,
    NoLocks = 46,
    NotImplemented = 52,
    NotASocket = 57,
    NotATerminal = 59,
    NotPermitted = 63,
}

use Errno::*;
use Failure::*;

/// `EAI_FAIL`, with which the lookup of a name gives up for good.
const NO_RESOLVER: i32 = -4;

const NEEDS: &[Need] = &[
    Need {
        what: "threads",
        advice: "build the library single-threaded, by a cargo feature or `build.defines`, and run \
                 one sandbox for each thread",
        functions: &[
            ("pthread_create thrd_create", InLibc),
            (
                "pthread_attr_getinheritsched pthread_attr_getschedpolicy pthread_attr_getscope \
                 pthread_attr_setinheritsched pthread_attr_setschedpolicy pthread_attr_setscope \
                 pthread_exit pthread_getaffinity_np pthread_getconcurrency pthread_getcpuclockid \
                 pthread_getname_np pthread_getschedparam pthread_kill pthread_mutex_setprioceiling \
                 pthread_mutexattr_getprioceiling pthread_mutexattr_setprioceiling \
                 pthread_setaffinity_np pthread_setconcurrency pthread_setname_np \
                 pthread_setschedparam pthread_setschedprio",
                Code(NotImplemented as i32),
            ),
            (
                "aio_cancel aio_error aio_fsync aio_read aio_return aio_suspend aio_write lio_listio \
                 sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getcpu \
                 sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity \
                 sched_setparam sched_setscheduler",
                MinusOne(NotImplemented),
            ),
            ("pthread_* thrd_* mtx_* cnd_* thread-spawn omp_* __kmpc_*", Fatal),
        ],
    },
    Need {
        what: "sockets",
        advice: "do the networking in Rust and pass the bytes in",
        functions: &[
            ("sock_accept sock_recv sock_send", InLibc),
            ("socket socketpair getifaddrs freeifaddrs", MinusOne(Access)),
            (
                "bind connect getpeername getsockname listen recvfrom recvmmsg recvmsg sendmmsg \
                 sendmsg sendto setsockopt sockatmark",
                MinusOne(NotASocket),
            ),
            (
                "epoll_create epoll_create1 epoll_ctl epoll_wait eventfd ppoll",
                MinusOne(NotImplemented),
            ),
            ("freeaddrinfo getaddrinfo getnameinfo", Code(NO_RESOLVER)),
            (
                "gethostbyaddr_r gethostbyname2_r gethostbyname_r getservbyname_r getservbyport_r",
                Code(NoEntry as i32),
            ),
            (
                "endhostent endnetent endprotoent endservent gethostbyaddr gethostbyname \
                 gethostbyname2 gethostent getnetbyaddr getnetbyname getnetent getprotobyname \
                 getprotobynumber getprotoent getservbyname getservbyport getservent \
                 if_freenameindex if_indextoname if_nameindex if_nametoindex sethostent setnetent \
                 setprotoent setservent",
                Null(NoEntry),
            ),
        ],
    },
    Need {
        what: "other processes",
        advice: "start the program from Rust and pass its output in",
        functions: &[
            (
                "daemon execl execle execlp execv execve execvp execvpe fexecve fork ftok mkfifo \
                 mkfifoat mq_close mq_getattr mq_notify mq_open mq_receive mq_send mq_setattr \
                 mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd pipe pipe2 \
                 sem_close sem_unlink semctl semget semop shm_open shm_unlink shmat shmctl shmdt \
                 shmget system vfork",
                MinusOne(NotImplemented),
            ),
            ("pclose wait wait3 wait4 waitid waitpid", MinusOne(NoChild)),
            ("popen sem_open", Null(NotImplemented)),
            (
                "posix_spawn posix_spawn_file_actions_addclose posix_spawn_file_actions_adddup2 \
                 posix_spawn_file_actions_addopen posix_spawn_file_actions_destroy \
                 posix_spawn_file_actions_init posix_spawnattr_destroy posix_spawnattr_getflags \
                 posix_spawnattr_init posix_spawnattr_setflags posix_spawnattr_setpgroup \
                 posix_spawnattr_setsigdefault posix_spawnattr_setsigmask posix_spawnp",
                Code(NotImplemented as i32),
            ),
            // `WRDE_NOSYS`.
            ("wordexp wordfree", Code(-1)),
            ("posix_spawn*", Fatal),
        ],
    },
    Need {
        what: "dynamic loading",
        advice: "compile the plug-in into the library, or turn loading off by a cargo feature or \
                 `build.defines`",
        functions: &[("dlopen", InLibc), ("dl_iterate_phdr dladdr", Code(0))],
    },
    Need {
        what: "signals and timers",
        advice: "turn signal handling off by `build.defines`; a sandbox has deadlines and reports \
                 faults itself",
        functions: &[
            (
                "getitimer killpg pause setitimer sigaltstack sighold sigignore siginterrupt \
                 sigpause sigqueue sigrelse sigsuspend sigtimedwait sigwaitinfo timer_create \
                 timer_delete timer_getoverrun timer_gettime timer_settime",
                MinusOne(NotImplemented),
            ),
            ("clock_getcpuclockid sigwait", Code(NotImplemented as i32)),
            ("alarm ualarm", Code(0)),
        ],
    },
    Need {
        what: "other rounding modes than to-nearest",
        advice: "expect its results to differ in the last digit, or turn that code off by \
                 `build.defines`",
        functions: &[("fesetround", InLibc)],
    },
    Need {
        what: "control over memory pages",
        advice: "make the library use `malloc` and `read`, by a cargo feature or `build.defines`",
        functions: &[(
            "brk madvise memfd_create mincore mlock mlockall mremap munlock munlockall",
            MinusOne(NotImplemented),
        )],
    },
    Need {
        what: "a folder for temporary files",
        advice: "grant the sandbox that folder, or keep the data in memory",
        functions: &[("mkdtemp mkostemp mkostemps mkstemp mkstemps tempnam tmpnam", InLibc)],
    },
    Need {
        what: "a file system of its own",
        advice: "do that step in Rust, and pass the bytes in",
        functions: &[
            ("dup dup2 dup3", MinusOne(TooManyFiles)),
            ("flock lockf", MinusOne(NoLocks)),
            (
                "chown chroot fchown fchownat futimes lchmod lchown lutimes mknod mknodat",
                MinusOne(NotPermitted),
            ),
            (
                "copy_file_range fchdir fstatfs ftw getxattr listxattr sendfile setxattr statfs \
                 sync syncfs",
                MinusOne(NotImplemented),
            ),
            ("readdir_r", Code(NotImplemented as i32)),
        ],
    },
    Need {
        what: "a terminal",
        advice: "talk to the user in Rust",
        functions: &[
            (
                "grantpt posix_openpt tcdrain tcflow tcflush tcgetattr tcgetpgrp tcgetsid \
                 tcsendbreak tcsetattr tcsetpgrp unlockpt",
                MinusOne(NotATerminal),
            ),
            ("cfsetispeed cfsetospeed cfsetspeed", MinusOne(Invalid)),
            (
                "cfgetispeed cfgetospeed cfmakeraw ctermid getlogin getpass ptsname ttyname",
                Null(NotATerminal),
            ),
            ("getlogin_r ptsname_r ttyname_r", Code(NotATerminal as i32)),
        ],
    },
    Need {
        what: "access to the kernel",
        advice: "leave that part of the library out, by a cargo feature or `build.defines`",
        functions: &[
            (
                "adjtime clock_settime initgroups nice setegid seteuid setgid setgroups sethostname \
                 setpgid setpgrp setpriority setregid setresgid setresuid setreuid setrlimit setsid \
                 settimeofday setuid ulimit",
                MinusOne(NotPermitted),
            ),
            ("getloadavg getpriority prctl syscall sysinfo", MinusOne(NotImplemented)),
            ("endutxent getutxent getutxid getutxline pututxline setutxent", Null(NotImplemented)),
        ],
    },
];

pub fn find(symbol: &str) -> Option<(&'static Need, Failure)> {
    let fits =
        |name: &str| name.strip_suffix('*').map_or(name == symbol, |it| symbol.starts_with(it));
    let mut all = NEEDS.iter().flat_map(|need| need.functions.iter().map(move |it| (need, it)));
    all.find(|(_, (names, _))| names.split(' ').any(fits)).map(|(need, it)| (need, it.1))
}

/// What a stand-in for this function returns, and the `errno` that it sets.
pub fn outcome(symbol: &str) -> Option<(i32, Option<Errno>)> {
    match find(symbol)?.1 {
        MinusOne(errno) => Some((-1, Some(errno))),
        Null(errno) => Some((0, Some(errno))),
        Code(code) => Some((code, None)),
        InLibc | Fatal => None,
    }
}
