import { parseManifests, type KubeObject } from "../../manifest/object.js";
import { operatorRolesIn, type OperatorRoles } from "../../review/operator-rights.js";
import { readTextFile } from "../../source/store/local-repository.js";
import { packageFile } from "../package-files.js";

/** The operator's roles as they ship, with those that the files add. */
export function shippedRolesWith(files: readonly KubeObject[]): OperatorRoles {
  return operatorRolesIn([...parseManifests(readTextFile(packageFile("config/default/rbac.yaml"))), ...files]);
}
