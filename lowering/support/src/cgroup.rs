//! The CPU quota of the process's control group, as in the kernel's `cgroup-v2.rst` and `sched-bwc.rst`.

use crate::limits::parse_count;
use crate::linux::read_file;

const MAX_PATH_BYTES: usize = 1024;

/// Reads the file whose path is the concatenation of `parts`.
#[inline(never)]
fn read_joined<'a>(parts: &[&[u8]], buffer: &'a mut [u8]) -> &'a [u8] {
    let mut path = [0; MAX_PATH_BYTES];
    path.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(target, byte)| *target = *byte);
    if path[MAX_PATH_BYTES - 1] == 0 { read_file(&path, buffer) } else { &[] }
}

/// Returns the whole CPUs that the quota of `group` allows. An unlimited group has the quota `max` or `-1`.
fn read_group_quota(root: &[u8], is_v2: bool, group: &[u8]) -> Option<usize> {
    let mut buffer = [0; 64];
    let (quota, period) = if is_v2 {
        let mut fields =
            read_joined(&[root, b"/sys/fs/cgroup", group, b"/cpu.max"], &mut buffer).split(|&byte| byte == b' ');
        (parse_count(fields.next()?)?, parse_count(fields.next()?)?)
    } else {
        let mut read = |file: &[u8]| parse_count(read_joined(&[root, b"/sys/fs/cgroup/cpu", group, file], &mut buffer));
        (read(b"/cpu.cfs_quota_us")?, read(b"/cpu.cfs_period_us")?)
    };
    Some(quota.checked_div(period)?.max(1))
}

/// Returns the smallest quota of the group that a line of `/proc/self/cgroup` names, and of its ancestors. A container
/// may see its own group at the mount point, which the last ancestor covers.
fn read_hierarchy_quota(root: &[u8], line: &[u8]) -> Option<usize> {
    let mut fields = line.splitn(3, |&byte| byte == b':').skip(1);
    let (controllers, group) = (fields.next()?, fields.next()?);
    let is_v2 = controllers.is_empty();
    if !is_v2 && !controllers.split(|&byte| byte == b',').any(|name| name == b"cpu") {
        return None;
    }
    let ends = (0..=group.len()).filter(|&end| group.get(end).map_or(end > 1, |&byte| byte == b'/'));
    ends.filter_map(|end| read_group_quota(root, is_v2, group.get(..end)?)).min()
}

/// Returns the number of CPUs that the quotas allow, if there is a quota. `root` is prefixed to every path.
pub fn read_cpu_quota(root: &[u8]) -> Option<usize> {
    let mut buffer = [0; 4096];
    let lines = read_joined(&[root, b"/proc/self/cgroup"], &mut buffer).split(|&byte| byte == b'\n');
    lines.filter_map(|line| read_hierarchy_quota(root, line)).min()
}

#[cfg(test)]
mod tests {
    use std::fs;

    fn read_quota(groups: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|(name, text)| (format!("sys/fs/cgroup/{name}"), *text));
        for (name, text) in files.chain([("proc/self/cgroup".into(), groups)]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        super::read_cpu_quota(root.path().as_os_str().as_encoded_bytes())
    }

    #[test]
    fn version_2_takes_the_smallest_quota_of_all_ancestors() {
        let files = [("a/cpu.max", "250000 100000\n"), ("a/b:c/cpu.max", "max 100000\n"), ("d/cpu.max", "5 10\n")];
        assert_eq!(read_quota("0::/a/b:c\n", &files), Some(2));
        assert_eq!(read_quota("0::/d\n", &files), Some(1));
        assert_eq!(read_quota("0::/\n", &files), None);
        assert_eq!(read_quota("0::/\n", &[("cpu.max", "400000 100000\n")]), Some(4));
    }

    #[test]
    fn version_1_finds_a_container_group_at_the_mount_point() {
        let period = ("cpu/cpu.cfs_period_us", "50000\n");
        let limited = [("cpu/cpu.cfs_quota_us", "150000\n"), period];
        assert_eq!(read_quota("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/\n", &limited), Some(3));
        assert_eq!(read_quota("3:cpuset:/\n", &limited), None);
        assert_eq!(read_quota("2:cpu:/\n", &[("cpu/cpu.cfs_quota_us", "-1\n"), period]), None);
    }

    #[test]
    fn malformed_files_give_no_quota() {
        for text in ["", "7", "7 0", "x y"] {
            assert_eq!(read_quota("garbage\n0::/\n", &[("cpu.max", text)]), None);
        }
        assert_eq!(read_quota(&format!("0::/{}\n", "a".repeat(5000)), &[]), None);
    }
}
