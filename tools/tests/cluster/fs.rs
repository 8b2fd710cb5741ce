//! `pipemill fs` on HDFS, held to Hadoop's own shell, and on S3.

use crate::support::{Sandbox, log_lines};

#[path = "../cli/fs_peer.rs"]
mod peer;

#[test]
#[ignore = "needs HDFS"]
fn commands_do_as_hadoops_on_hdfs() {
    let conf = std::env::var("HADOOP_CONF_DIR").unwrap();
    let site = std::fs::read_to_string(format!("{conf}/core-site.xml")).unwrap();
    let store = &site[site.find("hdfs://").unwrap()..];
    let user = uzers::get_current_username().unwrap();
    let home = format!("/user/{}", user.display());
    peer::compare_with_hadoop(Some((&store[..store.find('<').unwrap()], &home)));
}

/// Runs `script` with `fs` as the command, and `$S3` and `$HDFS` as folders of its own.
fn with_stores(sandbox: &Sandbox, script: &str) -> crate::support::Ran {
    let own = format!("fs-{}", fastrand::u32(..));
    sandbox.bash(&format!(
        "fs() {{ pipemill fs \"$@\"; }}
        S3=s3://test/{own} HDFS=hdfs:///tmp/{own}
        trap 'fs -rm -r -skipTrash $S3 $HDFS > /dev/null' EXIT
        fs -mkdir -p $S3 $HDFS
        {script}"
    ))
}

#[test]
#[ignore = "needs HDFS and S3"]
fn a_tree_comes_back_the_same_through_both_stores() {
    let sandbox = Sandbox::new();
    for number in 0..40 {
        sandbox.write(
            format!("in/{}/{number} ?%é", number % 3),
            log_lines(number, 2000),
        );
    }
    sandbox
        .write("in/large", log_lines(1, 40_000_000))
        .write("in/_SUCCESS", "");
    let script = "mkdir in/empty
        fs -put in $S3/in; fs -cp $S3/in $HDFS; fs -cp $HDFS/in $S3/again; fs -mv $S3/again $S3/moved
        fs -get $S3/moved back; diff -r in back
        for store in $S3 $HDFS; do
            fs -cat \"$store/in/?/*\" $store/in/large | cmp - <(cat in/?/* in/large)
            fs -getmerge $store/in/1 merged; cat in/1/* | cmp - merged
            gzip -1 < in/large | fs -put - $store/piped; fs -text $store/piped | cmp - in/large
        done";
    with_stores(&sandbox, script).prints("");
}

#[test]
#[ignore = "needs HDFS and S3"]
fn s3_has_folders_and_guards_like_any_store() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "alpha\n").write("b", "beta\n");
    let script = r#"try() { { fs "$@" 2>&1 || echo "status $?"; } | sed "s|$S3|S3|g"; }
        fs -mkdir $S3/d; fs -put a b $S3/d; fs -touchz $S3/d/_SUCCESS; fs -put -d a $S3/a
        fs -ls $S3 | awk '{ print $1, $2, $5 }'
        try -ls -C -R $S3
        try -du $S3
        try -test -d $S3/d; try -test -z $S3/d/_SUCCESS; try -test -e $S3/d/_SUCC
        try -put b $S3/a
        try -mv $S3/d/b $S3/a
        try -mv $S3/a $HDFS
        try -cp -f $S3/a ${S3/s3:/s3a:}/a 2>&1 | grep -c 'are identical'
        try -cp $S3/d $S3/d/inner
        try -put -p a $S3/kept | cut -d, -f1
        try -rm $S3/d
        try -cat $S3/a
        try -put -f b $S3/a; try -cat $S3/a
        try -rm $S3/d/'*'; try -test -d $S3/d
        fs -put - $S3/implied/x < a; fs -mv $S3/implied/x $S3/d; try -test -d $S3/implied
        fs -D fs.trash.interval=5 -rm $S3/a
        trashed="s3://test/user/$(id -un)/.Trash/Current/${S3##*/}"
        fs -cat $trashed/a; fs -rm -r $trashed > /dev/null
        try -ls -C $S3"#;
    let expected = "Found 2 \n-rw-rw-rw- 1 6\ndrwxrwxrwx - 0
S3/a\nS3/d\nS3/d/_SUCCESS\nS3/d/a\nS3/d/b
6   6   S3/a\n11  11  S3/d
status 1
put: `S3/a': File exists\nstatus 1
mv: `S3/a': File exists\nstatus 1
mv: `S3/a': Does not match target filesystem\nstatus 1
1
cp: `S3/d' to `S3/d/inner': is a subdirectory of itself\nstatus 1
put: -p is not supported on S3\nstatus 1
rm: `S3/d': Is a directory\nstatus 1
alpha\nbeta
Deleted S3/d/_SUCCESS\nDeleted S3/d/a\nDeleted S3/d/b
beta\nS3/d\nS3/implied\n";
    with_stores(&sandbox, script).prints(expected);
}

/// The shared NameNode has no trash, so this starts another. Empty files need no DataNode.
#[test]
#[ignore = "needs Java and Maven"]
fn the_namenodes_own_trash_is_used_whatever_the_client_says() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    drop(listener);
    let hadoop = concat!(env!("CARGO_MANIFEST_DIR"), "/hadoop/hadoop");
    let script = format!(
        r#"mkdir -p conf/webapps/{{hdfs,static}}
        printf '<configuration>%s</configuration>' "$(printf '<property><name>%s</name><value>%s</value></property>' \
            fs.defaultFS hdfs://{address} hadoop.tmp.dir "$PWD/tmp" fs.trash.interval 60)" > conf/core-site.xml
        echo '<configuration><property><name>dfs.namenode.http-address</name><value>127.0.0.1:0</value></property>
            </configuration>' > conf/hdfs-site.xml
        namenode=(env HADOOP_CONF_DIR=$PWD/conf HADOOP_OPTS=-XX:TieredStopAtLevel=1
            '{hadoop}' org.apache.hadoop.hdfs.server.namenode.NameNode)
        "${{namenode[@]}}" -format -force &> log
        "${{namenode[@]}}" &> log &
        trap "kill -KILL $!" EXIT
        timeout 200 sh -c 'until grep -q "RPC up" log && pipemill fs -test -d hdfs://{address}/; do sleep 0.2; done' ||
            {{ cat log >&2; exit 1; }}

        fs() {{ pipemill fs -fs hdfs://{address} -D fs.trash.interval=0 "$@"; }}
        fs -mkdir -p /logs/day; fs -touchz /logs/day/a /logs/b /logs/c
        fs -rm -r /logs/day /logs/b; fs -rm -skipTrash /logs/c
        fs -ls -C -R .Trash/Current/logs
        fs -rm -r /user 2>&1 | grep -c 'contains the trash. Consider using -skipTrash' || true
        fs -rm -r -skipTrash / 2>&1 | grep -c 'Is the root' || true
        for flag in -r -w; do HADOOP_USER_NAME=guest fs -test $flag /logs && echo may $flag; done
        fs -rm -r .Trash"#
    );
    let trashed = ["b", "day", "day/a"].map(|name| format!(".Trash/Current/logs/{name}\n"));
    Sandbox::new()
        .bash(&script)
        .prints(format!(
            "Deleted /logs/c\n{}1\n1\nmay -r\nDeleted .Trash\n",
            trashed.concat()
        ))
        .says(&format!(
            "Moved: 'hdfs://{address}/logs/b' to trash at: hdfs://{address}/user/"
        ));
}
